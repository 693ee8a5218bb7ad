# Mixes the words at r1 and r1 + 1 into the hash in r0, and leaves it at `hash`.
mix:
    ld  r2, [r1]
    mul r3, r0, 32
    sub r3, r3, r0          # 31 * hash
    add r0, r3, r2
    add r1, r1, 1
    ld  r2, [r1]
    mul r3, r0, 32
    sub r3, r3, r0
    add r0, r3, r2
    sub r1, r1, 1
    st  r0, hash
    ld  r0, hash
