/* libFuzzer's way in. Built once for each target, with -DTARGET=fuzz_model and so on. */
#include "../support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    TARGET.run(data, size);
    return 0;
}
