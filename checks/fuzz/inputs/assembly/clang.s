	.text
	.attribute	4, 16
	.attribute	5, "rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0_zmmul1p0"
	.file	"seed.c"
	.globl	pick                            # -- Begin function pick
	.p2align	1
	.type	pick,@function
pick:                                   # @pick
.Lfunc_begin0:
	.file	0 "." "seed.c" md5 0x6a678af80fd2e99d9f3735d58c7ed294
	.loc	0 3 0                           # seed.c:3:0
	.cfi_startproc
# %bb.0:
	li	a2, 4
.Ltmp0:
	.loc	0 4 3 prologue_end              # seed.c:4:3
	bltu	a2, a0, .LBB0_7
# %bb.1:
	slli	a2, a0, 2
.Lpcrel_hi0:
	auipc	a3, %pcrel_hi(.LJTI0_0)
	addi	a3, a3, %pcrel_lo(.Lpcrel_hi0)
	add	a2, a2, a3
	lw	a2, 0(a2)
	add	a2, a2, a3
	jr	a2
.LBB0_2:
	.loc	0 4 31 is_stmt 0                # seed.c:4:31
	li	a0, 1
.Ltmp1:
	tail	other
.Ltmp2:
.LBB0_3:
	.loc	0 4 130                         # seed.c:4:130
	#APP
.Ltmp3:
	nop
	beqz	a0, .Ltmp3
	#NO_APP
	j	.LBB0_8
.LBB0_4:
	.loc	0 4 90                          # seed.c:4:90
	fadd.s	fa5, fa0, fa0
	.loc	0 4 88                          # seed.c:4:88
	fcvt.w.s	a0, fa5, rtz
	.loc	0 7 1 is_stmt 1                 # seed.c:7:1
	ret
.LBB0_5:
	.loc	0 4 117                         # seed.c:4:117
	lw	a0, 0(a1)
.Ltmp4:
	.loc	0 4 110 is_stmt 0               # seed.c:4:110
	tail	mix
.Ltmp5:
.LBB0_6:
	.loc	0 4 62                          # seed.c:4:62
	lwu	a0, 0(a1)
	.loc	0 4 56                          # seed.c:4:56
	andi	a0, a0, 7
	slli	a0, a0, 2
.Lpcrel_hi1:
	auipc	a1, %pcrel_hi(table)
	addi	a1, a1, %pcrel_lo(.Lpcrel_hi1)
	add	a0, a0, a1
	lw	a0, 0(a0)
	.loc	0 7 1 is_stmt 1                 # seed.c:7:1
	ret
.LBB0_7:
	.loc	0 5 3                           # seed.c:5:3
	blez	a0, .LBB0_10
.LBB0_8:
	slli	a0, a0, 32
	srli	a0, a0, 30
	add	a0, a0, a1
.Lpcrel_hi2:
	auipc	a2, %pcrel_hi(table)
	addi	a2, a2, %pcrel_lo(.Lpcrel_hi2)
	li	a3, 1
.LBB0_9:                                # =>This Inner Loop Header: Depth=1
	.loc	0 5 39 is_stmt 0                # seed.c:5:39
	amoadd.w.aqrl	a4, a3, (a2)
	.loc	0 5 36                          # seed.c:5:36
	lw	a5, 0(a1)
	add	a4, a4, a5
	sw	a4, 0(a1)
	.loc	0 5 21                          # seed.c:5:21
	addi	a1, a1, 4
	.loc	0 5 3                           # seed.c:5:3
	bne	a1, a0, .LBB0_9
.LBB0_10:
	.loc	0 0 3                           # seed.c:0:3
	li	a0, 0
	.loc	0 7 1 is_stmt 1                 # seed.c:7:1
	ret
.Ltmp6:
.Lfunc_end0:
	.size	pick, .Lfunc_end0-pick
	.cfi_endproc
	.section	.rodata,"a",@progbits
	.p2align	2, 0x0
.LJTI0_0:
	.word	.LBB0_2-.LJTI0_0
	.word	.LBB0_6-.LJTI0_0
	.word	.LBB0_4-.LJTI0_0
	.word	.LBB0_5-.LJTI0_0
	.word	.LBB0_3-.LJTI0_0
                                        # -- End function
	.text
	.p2align	1                               # -- Begin function mix
	.type	mix,@function
mix:                                    # @mix
.Lfunc_begin1:
	.loc	0 2 0                           # seed.c:2:0
	.cfi_startproc
# %bb.0:
	andi	a1, a0, -4
.Ltmp7:
	.loc	0 2 94 prologue_end             # seed.c:2:94
	srliw	a0, a0, 2
	.loc	0 2 100 is_stmt 0               # seed.c:2:100
	add	a0, a0, a1
	.loc	0 2 89                          # seed.c:2:89
	addiw	a0, a0, 24
	.loc	0 2 73                          # seed.c:2:73
	ret
.Ltmp8:
.Lfunc_end1:
	.size	mix, .Lfunc_end1-mix
	.cfi_endproc
                                        # -- End function
	.type	table,@object                   # @table
	.bss
	.globl	table
	.p2align	2, 0x0
table:
	.zero	32
	.size	table, 32

