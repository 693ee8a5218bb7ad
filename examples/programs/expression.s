# y = (x + 3) * 4 - 2 * (x + 1), evaluated on the stack.
evaluate:
    ld   r0, x
    add  r0, 3
    mul  r0, 4
    push r0
    ld   r0, x
    add  r0, 1
    mul  r0, 2
    mov  r1, r0
    pop  r0
    sub  r0, r1
    st   r0, y
