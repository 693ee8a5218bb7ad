# Swaps the red and blue bytes of the pixel in r0, as a simple compiler would write it.
swap:
    and r1, r0, 255         # blue
    mul r1, r1, 65536
    shr r2, r0, 8
    and r2, r2, 255         # green
    shl r2, r2, 8
    shl r3, r0, 8
    shr r3, r3, 24          # red
    and r3, r3, 255
    or  r1, r1, r2
    or  r1, r1, r3
    mov r0, r1
