/* Writes a fuzz target's first inputs: seeds TARGET FOLDER */
#include "../support.h"

int main(int argc, char **argv) {
    const fuzz_target *targets[] = {
        &fuzz_model,     &fuzz_charsmap,      &fuzz_automaton, &fuzz_encode, &fuzz_decode,
        &fuzz_train,     &fuzz_train_unigram, &fuzz_paths,     &fuzz_steps,  &fuzz_unigram,
        &fuzz_wordpiece, &fuzz_vocab,         &fuzz_json_lines};
    size_t which = 0;
    CHECK(argc == 3);
    while (strcmp(targets[which]->name, argv[1])) CHECK(++which < LENGTH(targets));
    for (unsigned number = 0; number < SPECIMENS; number++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/seed-%u", argv[2], number);
        bytes input = targets[which]->seed(number);
        FILE *file = fopen(path, "wb");
        CHECK(file && fwrite(input.data, 1, input.size, file) == input.size && !fclose(file));
        free(input.data);
    }
    return 0;
}
