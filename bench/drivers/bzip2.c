#include "bzlib.h"
#include "driver.h"

int main(int argc, char **argv) {
    size_t size = input_size(argc, argv);
    char *text = make_input(size), *packed = malloc(2 * size), *back = malloc(size);
    for (int level = 1; level <= 9; level += 8) {
        unsigned length = 2 * size, restored = size;
        int failed = BZ2_bzBuffToBuffCompress(packed, &length, text, size, level, 0, level) ||
                     BZ2_bzBuffToBuffDecompress(back, &restored, packed, length, level == 1, 0);
        report(level, packed, length, !failed && !memcmp(text, back, size));
    }
}
