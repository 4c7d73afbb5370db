/* Names the files that people take for a .model. This is asked only about a file that has been
 * refused, so a wrong guess costs a wrong message and never a model. */
#include "file.h"

#define CONVERT ": run `bpecore convert FILE new.model`, and load that"

/* Takes the bytes that lie in any of `ranges`, which has two bounds for each. False if none do. */
static bool take_run(bpe_slice *rest, const char *ranges) {
    size_t before = rest->size;
    for (; rest->size; rest->data++, rest->size--) {
        const char *range = ranges;
        while (*range && (*rest->data < range[0] || *rest->data > range[1])) range += 2;
        if (!*range) break;
    }
    return rest->size < before;
}

const char *bpe_foreign_format(bpe_slice rest) {
    const char *white = "\t\r  ", *base64 = "AZaz09++//==", *digits = "09";
    if (bpe_take_prefix(&rest, "GGUF")) return "this is a GGUF file" CONVERT;
    if (bpe_take_prefix(&rest, "\x1f\x8b")) return "this is a gzip file: decompress it first";
    bpe_take_prefix(&rest, "\xef\xbb\xbf"); /* a byte order mark */
    take_run(&rest, white);
    if (bpe_take_prefix(&rest, "version https://git-lfs"))
        return "this is a Git LFS pointer: `git lfs pull` fetches the model";
    if (bpe_take_prefix(&rest, "<!") || bpe_take_prefix(&rest, "<html"))
        return "this is an HTML page: check the address that it came from";
    if (bpe_take_prefix(&rest, "#version")) return "this is a merges.txt" CONVERT;
    if (bpe_take_prefix(&rest, "minbpe v")) return "this is a minbpe model" CONVERT;
    if (bpe_take_prefix(&rest, "{")) {
        take_run(&rest, white);
        return bpe_take_prefix(&rest, "\"") ? "this is a tokenizer.json, or other JSON" CONVERT
                                            : NULL;
    }
    bool has_rank = take_run(&rest, base64) && take_run(&rest, white) && take_run(&rest, digits);
    if (has_rank && (!rest.size || take_run(&rest, white)))
        return "this is a tiktoken rank file" CONVERT;
    return NULL;
}
