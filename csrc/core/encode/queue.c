/* Puts words in the queue, each with its key, and cuts the long ones into fragments first.
 *
 * Queueing a word starts the fetch of its line of the cache, which has come by the time that
 * lookup.c reads it. For a short word, neither loop has a branch that depends on the word. */
#include "../bpe/cuts.h"
#include "segment.h"

/* Words that lie end to end in `text`. The next one runs from `start` to `*end`. */
typedef struct {
    const uint8_t *text;
    size_t start;
    const size_t *end;
} word_cursor;

/* Makes sure that one more entry fits, and returns its number. */
static size_t make_room_in_queue(bpe_encoder *e) {
    if (e->queue.queued_count == BPE_QUEUED) bpe_read_queue(e);
    return e->queue.queued_count;
}

BPE_INLINE void set_key(bpe_queued *entry, bpe_slot *slots, unsigned shift, bpe_key key) {
    bpe_slot *line = bpe_cache_line(slots, shift, key);
    BPE_PREFETCH(line);
    entry->head = key.head;
    entry->line = line;
    entry->tail = key.tail;
}

/* The loop that most words take. It queues up to `count` of them, and stops early at one that is
 * longer than `longest` or where the padded copy of the text takes over. */
static BPE_OUTLINE void queue_short_words(bpe_encoder *e, word_cursor *words, size_t count,
                                          size_t longest, const bpe_key_masks *masks) {
    bpe_queue *queue = &e->queue;
    const size_t *end = words->end;
    size_t start = words->start;
    const uint8_t *word = words->text + start;
    const uint8_t *stop = words->text + end[count - 1];
    if (word >= queue->tail_start) {
        word = queue->tail + (word - queue->tail_start);
        stop = queue->tail + (stop - queue->tail_start);
    } else {
        stop = BPE_MIN(stop, queue->tail_start);
    }
    bpe_queued *entry = queue->queued + queue->queued_count;
    bpe_slot *slots = e->cache.slots;
    unsigned shift = e->cache.shift;
    while (word < stop) {
        size_t size = *end - start;
        if (size > longest) break;
        set_key(entry++, slots, shift, bpe_short_key(masks, word, size));
        word += size;
        start = *end++;
    }
    words->start = start;
    words->end = end;
    queue->queued_count = (size_t)(entry - queue->queued);
}

/* Merges a word and writes it out, with no part for the cache. */
static void write_uncached(bpe_encoder *e, bpe_slice word, bool fragment) {
    bpe_flush(e);
    if (!e->error) e->error = bpe_segment_word(e, word, !fragment);
    bpe_buffer merged = e->merger.merged;
    if (!e->error) bpe_put_symbols(e, BPE_ITEMS(uint32_t, merged), BPE_COUNT(uint32_t, merged));
}

/* The queue has room for an entry. */
static void queue_long_word(bpe_encoder *e, bpe_slice word, bool fragment) {
    _Static_assert(BPE_LONG_WORD_BYTES / BPE_LONGEST_CACHED > 0, "an empty queue has room");
    bpe_queue *queue = &e->queue;
    if (word.size > BPE_LONGEST_CACHED) {
        write_uncached(e, word, fragment);
        return;
    }
    if (queue->long_word_bytes + word.size > BPE_LONG_WORD_BYTES) bpe_flush(e);
    bpe_queued *entry = &queue->queued[queue->queued_count++];
    set_key(entry, e->cache.slots, e->cache.shift, bpe_long_key(e->model->seed, word, fragment));
    /* For a memcpy of bounded size, GCC writes a string instruction that is slow to start. */
    entry->long_text = memmove(queue->long_words + queue->long_word_bytes, word.data, word.size);
    queue->long_word_bytes += word.size;
}

/* Guesses from a few bytes whether cutting a word of three or more pays. It never changes the ids.
 * A run of one character, such as the spaces of an aligned column, has no cuts and comes again. A
 * word in ASCII has few, so it is cut only if it is too long for a lane. */
static bool is_worth_cutting(bpe_slice word) {
    uint8_t middle = word.data[word.size / 2], last = word.data[word.size - 1];
    if (middle >= 0x80 || word.size > BPE_LONGEST_CACHED) return true;
    if (word.size <= BPE_LANE_SIZE) return last >= 0x80;
    return word.data[1] != middle || word.data[word.size - 2] != middle;
}

static void queue_fragments(bpe_encoder *e, bpe_slice word);

/* Queues words, or fragments of one, and cuts those that are longer than `longest_uncut`. */
static void queue_or_cut(bpe_encoder *e, const uint8_t *text, const size_t *ends, size_t count,
                         size_t longest_uncut, bool fragment) {
    const bpe_key_masks *masks = fragment ? &e->cache.fragment_masks : &e->cache.word_masks;
    size_t longest_short = BPE_MIN(longest_uncut, BPE_SHORT);
    word_cursor words = {text, 0, ends};
    while (words.end < ends + count) {
        size_t room = BPE_QUEUED - make_room_in_queue(e);
        bpe_slice word = {text + words.start, *words.end - words.start};
        if (word.size <= longest_short) {
            size_t left = (size_t)(ends + count - words.end);
            queue_short_words(e, &words, BPE_MIN(left, room), longest_short, masks);
        } else if (word.size > longest_uncut && is_worth_cutting(word) &&
                   bpe_whole_word(e->model, word.data, word.size) == BPE_NO_SYMBOL) {
            queue_fragments(e, word);
            words.start = *words.end++;
        } else if (word.size <= BPE_SHORT) {
            queue_short_words(e, &words, 1, BPE_SHORT, masks);
        } else {
            queue_long_word(e, word, fragment);
            words.start = *words.end++;
        }
    }
}

static void queue_fragments(bpe_encoder *e, bpe_slice word) {
    /* Unless the model takes words for tokens, a fragment can share the slot of an equal word. */
    bool marked = e->model->whole_words;
    size_t ends[BPE_CUTS];
    for (size_t at = 0; at < word.size;) {
        size_t count = bpe_cut(e->model, word.data + at, word.size - at, ends);
        queue_or_cut(e, word.data + at, ends, count, SIZE_MAX, marked);
        at += ends[count - 1];
    }
}

/* Guesses from a few samples whether a text is Chinese, Japanese or Korean. */
static bool looks_east_asian(const uint8_t *text, size_t size) {
    enum { SAMPLES = 8, ENOUGH_SAMPLES = 3, SAMPLE_SIZE = 3 };
    const uint8_t first_lead = 0xe3; /* of U+3000, where their blocks begin */
    size_t step = size / SAMPLES;
    if (step < SAMPLE_SIZE) return false;
    size_t found = 0;
    for (size_t i = 0; i < SAMPLES; i++) {
        const uint8_t *p = text + i * step;
        found += (p[0] >= first_lead) | (p[1] >= first_lead) | (p[2] >= first_lead);
    }
    return found >= ENOUGH_SAMPLES;
}

/* The size above which the words of this text are worth cutting. It never changes the ids. */
static size_t longest_uncut(const bpe_encoder *e, const uint8_t *text, size_t size) {
    enum { TWO_EAST_ASIAN_CHARS = 6 };
    if (!e->model->crossings) return SIZE_MAX;     /* the algorithm needs each word whole */
    if (e->writer.dropping_bytes) return SIZE_MAX; /* a token may span bytes that are dropped */
    if (e->model->marks_words) return SIZE_MAX;    /* a fragment would pass for a word */
    /* A word of these languages is a whole clause, which seldom comes again. Its fragments do. */
    return looks_east_asian(text, size) ? TWO_EAST_ASIAN_CHARS : BPE_LANE_SIZE;
}

void bpe_queue_words(bpe_encoder *e, bpe_slice text, const size_t *ends, size_t count) {
    if (e->merger.dropout) { /* a word has other ids each time */
        for (size_t i = 0; i < count; i++) {
            size_t start = i ? ends[i - 1] : 0;
            write_uncached(e, (bpe_slice){text.data + start, ends[i] - start}, false);
        }
        return;
    }
    size_t words_size = ends[count - 1];
    size_t tail_size = BPE_MIN(text.size, BPE_TAIL);
    e->queue.tail_start = text.data + text.size - tail_size;
    if (text.data + words_size > e->queue.tail_start)
        memmove(e->queue.tail, e->queue.tail_start, tail_size); /* not memcpy, as above */
    /* Hugging Face's Unigram has no fragments. Their mark sets apart the words that may hold a
     * special token, which a normalizer can spell after the added tokens have been cut out. */
    bool marked = bpe_has_double_scores(e->model) && e->preparer.options->flags & BPE_ALLOW_SPECIAL;
    queue_or_cut(e, text.data, ends, count, longest_uncut(e, text.data, words_size), marked);
}

/* An entry that is no word has the key of zeros, and a slot of its own outside the cache. With one
 * symbol there, it is a hit like any other. With none, it marks the end of a document. */
static void queue_own_slot(bpe_encoder *e, uint32_t symbol, uint64_t symbol_count) {
    size_t number = make_room_in_queue(e);
    bpe_slot *slot = &e->queue.own_slots[number];
    slot->key.tail = symbol_count;
    slot->symbols[0] = symbol;
    e->queue.queued[number] = (bpe_queued){.line = slot};
    e->queue.queued_count++;
}

void bpe_queue_document_end(bpe_encoder *e) { queue_own_slot(e, 0, 0); }

void bpe_queue_word_end(bpe_encoder *e) { queue_own_slot(e, BPE_WORD_END, 1); }

void bpe_queue_token(bpe_encoder *e, uint32_t id, size_t start, size_t end) {
    /* As a symbol it would lose its span, and an unused token would be split into its parts. */
    if (e->writer.output.tokens || bpe_has_parts(e->model, id)) {
        bpe_flush(e);
        bpe_put_token(e, id, start, end);
        e->writer.sum = 0; /* as its symbol would do */
    } else {
        queue_own_slot(e, id, 1);
    }
}
