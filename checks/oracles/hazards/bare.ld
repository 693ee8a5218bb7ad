/* One writable image, which qemu-riscv32 loads as it is. */
ENTRY(_start)
SECTIONS {
    . = 0x10000;
    .text : { *(.text*) }
    . = ALIGN(0x1000);
    .data : { *(.rodata* .srodata* .data*) __global_pointer$ = .; *(.sdata* .sbss* .bss*) }
}
