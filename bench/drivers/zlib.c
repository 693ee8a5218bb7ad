#include "driver.h"
#include "zlib.h"

int main(int argc, char **argv) {
    size_t size = input_size(argc, argv);
    char *text = make_input(size), *packed = malloc(2 * size), *back = malloc(size);
    for (int level = 0; level <= 9; level += 3) {
        uLongf length = 2 * size, restored = size;
        int failed = compress2((Bytef *)packed, &length, (Bytef *)text, size, level) ||
                     uncompress((Bytef *)back, &restored, (Bytef *)packed, length);
        report(level, packed, length, !failed && !memcmp(text, back, size));
    }
    printf("%08lx\n", crc32(0, (Bytef *)text, size));
}
