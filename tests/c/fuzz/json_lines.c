/* Input: a field's path on the first line, and then JSON Lines.
 *
 * Every buffer has exactly the room that corpus.h asks for. That the scanner reads a line as
 * Python's `json` does is tested in tests/corpus/test_fields.py. */
#include "../support.h"
#include "core/base/simd.h"
#include "python/readers/corpus.h"

#define NOT_UTF8 "\xff" /* so it can end each document, and stand for a declined line */

/* Scans as the corpus reader does, and returns an account of every document and declined line. */
static bytes scan_all(bytes path, const char *lines, size_t size, int simd) {
    char *text = exactly(size, lines);
    size_t most = size / BPE_JSON_SHORTEST_RECORD;
    bpe_json_scan scan = {.text = text,
                          .size = size,
                          .path = path.data,
                          .path_size = path.size,
                          .out = malloc(size + BPE_JSON_SLACK),
                          .ends = most ? malloc(most * sizeof(uint64_t)) : NULL,
                          .simd = simd};
    bytes account = {0};
    size_t documents = 0, start = 0;
    while (scan.read < size) {
        bpe_json_take_lines(&scan);
        CHECK(scan.read <= size && scan.written <= scan.read && scan.documents <= most);
        for (; documents < scan.documents; documents++) {
            size_t end = (size_t)scan.ends[documents];
            put(&account, scan.out + start, end - start);
            put_text(&account, NOT_UTF8);
            start = end;
        }
        if (scan.read == size) break;
        CHECK(!scan.read || text[scan.read - 1] == '\n');
        put_text(&account, NOT_UTF8 "declined" NOT_UTF8);
        const char *line_feed = memchr(text + scan.read, '\n', size - scan.read);
        scan.read = line_feed ? (size_t)(line_feed + 1 - text) : size;
        if (line_feed) scan.lines++;
    }
    CHECK(scan.lines == bpe_count_line_feeds(lines, size));
    CHECK(bpe_documents_are_utf8(scan.out, scan.ends, scan.documents, simd));
    free(text), free(scan.out), free(scan.ends);
    return account;
}

/* The slow twin: portable code, and a scan of its own for each line. */
static bytes scan_each_line(bytes path, const char *lines, size_t size) {
    bytes account = {0};
    for (size_t start = 0, end = 0; start < size; start = end) {
        while (end < size && lines[end++] != '\n') {
        }
        bytes one = scan_all(path, lines + start, end - start, 0);
        put(&account, one.data, one.size);
        free(one.data);
    }
    return account;
}

static void run(const uint8_t *data, size_t size) {
    const uint8_t *line_feed = size ? memchr(data, '\n', size) : NULL;
    if (!line_feed) return;
    size_t field_size = (size_t)(line_feed - data), lines_size = size - field_size - 1;
    const char *lines = (const char *)line_feed + 1;
    bytes dotted = {0};
    put_text(&dotted, ".");
    put(&dotted, data, field_size);
    bytes path = {exactly(dotted.size, dotted.data), dotted.size, dotted.size};

    bytes fast = scan_all(path, lines, lines_size, bpe_has_simd());
    bytes slow = scan_each_line(path, lines, lines_size);
    CHECK(same_bytes(fast, slow.data, slow.size));
    free(dotted.data), free(path.data), free(fast.data), free(slow.data);
}

static bytes seed(uint64_t number) {
    static const char *const fields[] = {"text", "meta.body", "messages.*.content", ""};
    bytes input = {0};
    put_text(&input, fields[number % LENGTH(fields)]);
    put_text(&input, "\n{\"\":\"\"}\n\n{\"id\": -1.5e+3, \"text\": \"");
    put_copies(&input, "é", (size_t)number % 70); /* moves the escapes across a block's end */
    put_text(&input,
             "\\n\\u00e9\\ud83d\\ude00\\\"\\/ 😀\", \"ok\": [true, false, null, NaN, 0]}\r\n");
    put_text(&input,
             "{\"meta\": {\"body\": \"a\"}, \"text\": \"\\ud800\"}\n{\"meta.body\": \"b\"}\n");
    put_text(&input, "{\"messages\": [{\"content\": \"a\"}, {\"content\": \"\\t\"}], \"deep\": ");
    put_copies(&input, "[", (size_t)number % 70 + 1);
    put_copies(&input, "]", (size_t)number % 70 + 1);
    put_text(&input, "}\n[1]\n{\"text\": \"\xc3\"}\n{\"messages\": []}\n{\"text\": \"unended\"}");
    return input;
}

const fuzz_target fuzz_json_lines = {"json_lines", run, seed};
