#include "driver.h"
#include "lz4.h"
#include "lz4frame.h"
#include "lz4hc.h"

int main(int argc, char **argv) {
    size_t size = input_size(argc, argv);
    char *text = make_input(size), *packed = malloc(2 * size), *back = malloc(size);
    for (int level = 0; level <= 12; level += 2) {
        int length = level ? LZ4_compress_HC(text, packed, size, 2 * size, level)
                           : LZ4_compress_default(text, packed, size, 2 * size);
        int restored = LZ4_decompress_safe(packed, back, length, size);
        report(level, packed, length, restored == (int)size && !memcmp(text, back, size));
    }
    LZ4F_preferences_t checked = {.frameInfo.contentChecksumFlag = 1};
    size_t length = LZ4F_compressFrame(packed, 2 * size, text, size, &checked), read = length;
    LZ4F_dctx *context;
    LZ4F_createDecompressionContext(&context, LZ4F_VERSION);
    size_t left = LZ4F_decompress(context, back, &size, packed, &read, NULL);
    report(-1, packed, length, !left && !memcmp(text, back, size));
}
