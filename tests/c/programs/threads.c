/* For ThreadSanitizer: threads share each model, with options of their own. */
#include <pthread.h>

#include "../support.h"

enum { THREADS = 8, MODELS = 16 };

typedef struct {
    uint64_t seed;
    id_list ids;
} worker;

static void *work(void *argument) {
    worker *w = argument;
    for (size_t round = 0; round < 10 * MODELS; round++) {
        const specimen *s = specimen_number(round % MODELS);
        bytes text = {0};
        put_random_text(&text, s->recipe, &w->seed, 300);
        uint32_t flags = (uint32_t)pick(&w->seed, 8) | BPE_SKIP_MISSING_BYTES;
        id_list ids = encode(s->model, text.data, text.size, flags);
        for (size_t i = 0; i < ids.size; i++) put_id(&w->ids, ids.data[i]);
        check_encoding(s, text.data, text.size, w->seed);
        check_decoding(s, ids, flags % 4);
        free(text.data), free(ids.data);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    worker workers[THREADS];
    for (size_t i = 0; i < MODELS; i++) specimen_number(i);
    for (size_t i = 0; i < THREADS; i++) {
        workers[i] = (worker){.seed = i};
        CHECK(!pthread_create(&threads[i], NULL, work, &workers[i]));
    }
    for (size_t i = 0; i < THREADS; i++) CHECK(!pthread_join(threads[i], NULL));
    for (size_t i = 0; i < THREADS; i++) {
        worker alone = {.seed = i};
        work(&alone);
        CHECK(same_ids(alone.ids, workers[i].ids));
        free(alone.ids.data), free(workers[i].ids.data);
    }
    printf("%d threads gave the ids of one\n", THREADS);
    return 0;
}
