/* Runs the C tests: tests [EFFORT [PART_OF_A_NAME]...]
 * A test runs if its name has each part, except that it must lack one that starts with "-". */
#include "../tests.h"

size_t effort = 1;

bool encodes_as(const bpe_model *model, const char *text, uint32_t flags, const char *expected) {
    id_list ids = encode(model, text, strlen(text), flags);
    bytes got = {0};
    put_text(&got, "");
    for (size_t i = 0; i < ids.size; i++) {
        char name[MOST_TOKEN_SIZE];
        put_text(&got, i ? "|" : "");
        put(&got, name, (size_t)bpe_id_to_token(model, ids.data[i], name, sizeof name));
    }
    bool same = same_bytes(got, expected, strlen(expected));
    if (!same) printf("got %s\n", got.data);
    free(ids.data), free(got.data);
    return same;
}

bool decodes_as(const bpe_model *model, id_list ids, uint32_t flags, const char *text) {
    bytes got = decode(model, ids, flags);
    bool same = same_bytes(got, text, strlen(text));
    if (!same) printf("got \"%.*s\"\n", (int)got.size, got.data);
    free(got.data);
    return same;
}

static bool is_chosen(const char *name, char **parts) {
    for (; *parts; parts++) {
        bool unwanted = **parts == '-';
        bool found = strstr(name, unwanted ? *parts + 1 : *parts);
        if (found == unwanted) return false;
    }
    return true;
}

int main(int argc, char **argv) {
    const test *tables[] = {load_tests,   encode_tests,  cache_tests,     batch_tests,
                            decode_tests, train_tests,   memory_tests,    automaton_tests,
                            step_tests,   unigram_tests, wordpiece_tests, generated_tests};
    size_t passed = 0;
    if (argc > 1) CHECK(effort = strtoul(argv[1], NULL, 10));
    for (size_t i = 0; i < LENGTH(tables); i++) {
        for (const test *t = tables[i]; t->name; t++) {
            if (argc > 2 && !is_chosen(t->name, argv + 2)) continue;
            printf("%s\n", t->name);
            fflush(stdout);
            t->run();
            passed++;
        }
    }
    printf("%zu C tests passed\n", passed);
    return !passed;
}
