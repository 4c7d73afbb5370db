/* What the corpus reader does for each record, so that no Python runs per record.
 * This is not part of the embeddable core. */
#ifndef BPE_CORPUS_H
#define BPE_CORPUS_H

#include <stddef.h>
#include <stdint.h>

enum {
    BPE_JSON_SLACK = 64,         /* bytes that a scan may write past the text that it keeps */
    BPE_JSON_SHORTEST_RECORD = 7 /* {"":""} */
};

/* A scan of JSON Lines, which lays one field of each record end to end. */
typedef struct {
    const char *text;
    size_t size;
    const char *path; /* the field, with a dot before each step: ".messages.*.content" */
    size_t path_size;
    char *out;      /* has room for size + BPE_JSON_SLACK bytes */
    uint64_t *ends; /* has room for size / BPE_JSON_SHORTEST_RECORD */
    int simd;

    /* How far the scan is. Each starts at 0. */
    size_t read;      /* bytes of `text` */
    size_t lines;     /* line feeds among those */
    size_t written;   /* bytes of `out` */
    size_t documents; /* entries of `ends` */
    size_t checked;   /* the text from `read` up to here is UTF-8 */
} bpe_json_scan;

/* Takes lines until the text ends or a line is not a plain, good record. `read` is then the start
 * of that line. The caller may deal with it, move the counts past it, and call again. */
void bpe_json_take_lines(bpe_json_scan *scan);

size_t bpe_count_line_feeds(const char *text, size_t size);

/* Whether each of the documents that lie end to end in `text` is UTF-8 by itself. */
int bpe_documents_are_utf8(const char *text, const uint64_t *ends, size_t count, int simd);

#endif
