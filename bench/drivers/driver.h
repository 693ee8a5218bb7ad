/* What the compressors' drivers share: input that compresses as text does, and a checksum. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The number of bytes to work on: the first argument, in units of 64 KiB. */
static size_t input_size(int argc, char **argv) {
    return (size_t)(argc > 1 ? atoi(argv[1]) : 2) << 16;
}

static char *make_input(size_t size) {
    char *text = malloc(size);
    unsigned state = 1;
    for (size_t at = 0; at < size;) {
        state = state * 1664525u + 1013904223u;
        size_t length = 3 + (state >> 8) % 12, back = 1 + (state >> 14) % 9000;
        for (int copies = state >> 30 && back <= at; length-- && at < size; at++)
            text[at] = copies ? text[at - back] : (char)('a' + (state >> length) % 23);
    }
    return text;
}

static void report(int level, const char *packed, size_t size, int intact) {
    unsigned sum = 0;
    for (size_t at = 0; at < size; at++) sum = sum * 31 + (unsigned char)packed[at];
    printf("level %d: %zu bytes, checksum %08x\n", level, size, sum);
    if (!intact) exit(1);
}
