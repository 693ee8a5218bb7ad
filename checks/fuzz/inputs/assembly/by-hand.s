	.attribute arch, "rv64i2p1_m2p0"
	.macro twice r; add \r, \r, \r; .endm
	.set N, 4
#define X 1
	.option push; .option norvc
f:	/* a comment */ lr.w t0, (a0); addi t0, t0, N; sc.w t1, t0, (a0)
1:	auipc a1, %pcrel_hi(x); addi a1, a1, %pcrel_lo(1b); j .+8
	.rept 2; nop; .endr
	.option pop
	.pushsection .data; x: .word 1b - f; .ascii "a;b#"; .popsection
	.insn r 0x33, 0, 0, a0, a1, a2
	tail g@plt
