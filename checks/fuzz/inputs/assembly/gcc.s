	.file	"seed.c"
	.option pic
	.attribute arch, "rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0_zifencei2p0"
	.attribute unaligned_access, 0
	.attribute stack_align, 16
	.text
	.align	1
	.type	mix.constprop.0, @function
mix.constprop.0:
	srliw	a5,a0,2
	andi	a0,a0,-4
	addw	a0,a0,a5
	addiw	a0,a0,24
	ret
	.size	mix.constprop.0, .-mix.constprop.0
	.align	1
	.globl	pick
	.type	pick, @function
pick:
	li	a5,4
	bgtu	a0,a5,.L4
	lla	a4,.L6
	slli	a5,a0,2
	add	a5,a5,a4
	lw	a5,0(a5)
	add	a5,a5,a4
	jr	a5
	.section	.rodata
	.align	2
	.align	2
.L6:
	.word	.L10-.L6
	.word	.L9-.L6
	.word	.L8-.L6
	.word	.L7-.L6
	.word	.L5-.L6
	.text
.L7:
	lw	a0,0(a1)
	tail	mix.constprop.0
.L5:
#APP
# 4 "seed.c" 1
	1: nop; beqz a0, 1b
# 0 "" 2
#NO_APP
.L12:
	li	a3,0
	lla	a4,.LANCHOR0
	li	a6,1
.L14:
	fence iorw,ow; amoadd.w.aq a5,a6,0(a4)
	lw	a2,0(a1)
	addi	a1,a1,4
	addiw	a3,a3,1
	addw	a5,a5,a2
	sw	a5,-4(a1)
	bgt	a0,a3,.L14
.L13:
	li	a0,0
	ret
.L10:
	li	a0,1
	tail	other@plt
.L9:
	lw	a5,0(a1)
	lla	a4,.LANCHOR0
	andi	a5,a5,7
	slli	a5,a5,2
	add	a5,a4,a5
	lw	a0,0(a5)
	ret
.L8:
	fadd.s	fa0,fa0,fa0
	fcvt.w.s a0,fa0,rtz
	sext.w	a0,a0
	ret
.L4:
	bgt	a0,zero,.L12
	j	.L13
	.size	pick, .-pick
	.globl	table
	.bss
	.align	3
	.set	.LANCHOR0,. + 0
	.type	table, @object
	.size	table, 32
table:
	.zero	32
	.section	.note.GNU-stack,"",@progbits
