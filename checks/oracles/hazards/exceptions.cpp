// Values in saved registers must reach handlers and destructors.
#include <cstdio>

static unsigned sum;

struct Guard {
    int weight;
    ~Guard() { sum = sum * 31 + (unsigned short)weight; }
};

__attribute__((noinline)) static int risky(int depth, unsigned char mix) {
    Guard guard{depth * 7 - mix};
    if (depth <= 0) {
        if (mix & 1) throw (long)mix - 300;
        if (mix & 2) throw (int)mix;
        return mix;
    }
    return risky(depth - 1, mix * 3 + depth) + (short)(depth << 13);
}

int main() {
    for (int round = 0; round < 200; round++) {
        int before = round * round - 9000, after = (unsigned short)(before * 5);
        try {
            Guard guard{after};
            after += risky(round % 7, round);
        } catch (long thrown) {
            sum += before + thrown;
        } catch (int thrown) {
            sum ^= after * thrown;
        }
        sum += after - before;
    }
    std::printf("%u\n", sum);
}
