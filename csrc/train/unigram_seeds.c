/* Finds the *seeds*: the pieces that Unigram learning starts from.
 *
 * As in sentencepiece, a seed is a valid string that is followed by two different bytes somewhere
 * in the corpus. If "thoug" is always followed by "h", then "though" serves wherever it would.
 *
 * Sorting all places by the text that starts there, a character at a time, brings together the
 * occurrences of every string. */
#include "unigram_learner.h"

typedef struct {
    bpe_unigram_learner *learner;
    const bpe_piece_rules *rules;
    uint32_t *piece_of;      /* by code point; BPE_NO_PIECE if the alphabet lacks it */
    uint32_t last_character; /* the highest code point in `piece_of` */
    bpe_buffer scratch;      /* for sorting */
    uint8_t spelling[BPE_LONGEST_PIECE * BPE_MAX_CHAR_SIZE]; /* of the string that is visited */
    bool out_of_memory;
} seeder;

static uint32_t add_piece(seeder *s, uint32_t prefix, uint32_t place, size_t length) {
    bpe_buffer *pieces = &s->learner->pieces;
    bpe_trial_piece piece = {.prefix = prefix, .place = place, .length = (uint16_t)length};
    uint32_t id = (uint32_t)BPE_COUNT(bpe_trial_piece, *pieces);
    if (bpe_append(pieces, &piece, sizeof piece)) return id;
    s->out_of_memory = true;
    return prefix;
}

static bool add_alphabet(seeder *s, const uint32_t *alphabet, size_t size) {
    for (size_t i = 0; i < size; i++) s->last_character = BPE_MAX(s->last_character, alphabet[i]);
    s->piece_of = calloc(s->last_character + 1, sizeof *s->piece_of);
    if (!s->piece_of) return false;
    add_piece(s, BPE_NO_PIECE, 0, 0); /* which takes the id BPE_NO_PIECE */
    for (size_t i = 0; i < size; i++) s->piece_of[alphabet[i]] = add_piece(s, BPE_NO_PIECE, 0, 1);
    return !s->out_of_memory;
}

/* ---- Laying out the words ---- */

/* Makes a word of the characters that were laid since `start`, if there are any. */
static bool end_word(bpe_unigram_learner *l, size_t start, uint64_t count, uint64_t follower) {
    size_t length = BPE_COUNT(uint32_t, l->text) - start;
    if (!length) return true;
    bpe_laid_word word = {count, (uint32_t)start, (uint32_t)length};
    uint32_t end = BPE_WORD_END + (uint32_t)BPE_MIN(follower, BPE_MANY_FOLLOWERS);
    return bpe_append(&l->text, &end, sizeof end) && bpe_append(&l->words, &word, sizeof word);
}

/* A character that the alphabet lacks is a barrier, and cuts the word in two. */
static bool lay_word(seeder *s, const bpe_counted *word) {
    bpe_unigram_learner *l = s->learner;
    size_t start = BPE_COUNT(uint32_t, l->text);
    for (size_t at = 0; at < word->size;) {
        uint32_t c;
        at += bpe_read_char(word->text + at, word->size - at, &c);
        if (c <= s->last_character && s->piece_of[c] != BPE_NO_PIECE) {
            if (!bpe_append(&l->text, &c, sizeof c)) return false;
        } else {
            if (!end_word(l, start, word->count, BPE_BARRIER_FOLLOWS)) return false;
            start = BPE_COUNT(uint32_t, l->text);
        }
    }
    return end_word(l, start, word->count, word->follower);
}

/* ---- Visiting every string ---- */

/* The places where one string occurs. */
typedef struct {
    uint32_t *places;
    size_t count;
    size_t length, size; /* of the string, in characters and in bytes */
} occurrences;

static void sort_by_next_character(seeder *s, occurrences string) {
    enum { FEW_PLACES = 32 };
    const uint32_t *next = BPE_ITEMS(uint32_t, s->learner->text) + string.length;
    uint32_t *places = string.places;
    if (string.count <= FEW_PLACES) {
        for (size_t i = 1; i < string.count; i++) {
            uint32_t place = places[i];
            size_t to = i;
            for (; to > 0 && next[places[to - 1]] > next[place]; to--) places[to] = places[to - 1];
            places[to] = place;
        }
    } else if (bpe_reserve(&s->scratch, string.count, 2 * sizeof *places)) {
        memcpy(s->scratch.data, places, string.count * sizeof *places);
        bpe_sort(BPE_ITEMS(uint32_t, s->scratch), string.count, next);
        memcpy(places, s->scratch.data, string.count * sizeof *places);
    } else {
        s->out_of_memory = true;
    }
}

/* The follower that a character, or a word's end, gives to the string before it. */
static uint32_t follower_from(uint32_t next) {
    if (next >= BPE_WORD_END) return next - BPE_WORD_END;
    uint8_t bytes[BPE_MAX_CHAR_SIZE];
    bpe_write_char(next, bytes);
    return bpe_follower_of(bytes[0]);
}

static bool is_seed(const seeder *s, occurrences string) {
    const uint32_t *next = BPE_ITEMS(uint32_t, s->learner->text) + string.length;
    uint32_t first = follower_from(next[string.places[0]]);
    bool varies = first == BPE_MANY_FOLLOWERS;
    for (size_t i = string.count - 1; i > 0 && !varies; i--)
        varies = follower_from(next[string.places[i]]) != first;
    return varies && bpe_piece_is_valid(s->rules, s->spelling, string.size);
}

/* Gives places their longest piece, and returns the sum of their words' counts. Until then,
 * `longest` holds the number of a place's word. */
static uint64_t settle_places(bpe_unigram_learner *l, occurrences string, uint32_t piece) {
    uint64_t total = 0;
    for (size_t i = 0; i < string.count; i++) {
        uint32_t *longest = &l->longest[string.places[i]];
        total += BPE_ITEMS(bpe_laid_word, l->words)[*longest].count;
        *longest = piece;
    }
    return total;
}

/* Visits a string and all that extend it. `prefix` is the longest piece among its own prefixes.
 * Returns how often the string occurs. */
static uint64_t visit(seeder *s, occurrences string, uint32_t prefix) {
    bpe_unigram_learner *l = s->learner;
    const uint32_t *text = BPE_ITEMS(uint32_t, l->text), *next = text + string.length;
    sort_by_next_character(s, string);
    uint32_t piece = prefix;
    if (string.length == 1) piece = s->piece_of[text[string.places[0]]];
    if (string.length > 1 && is_seed(s, string))
        piece = add_piece(s, prefix, string.places[0], string.length);

    size_t most = BPE_MIN(s->rules->options.max_sentencepiece_length, BPE_LONGEST_PIECE);
    bool may_grow = string.length < BPE_MAX(most, 1);
    uint64_t total = 0;
    for (size_t start = 0, end = 0; start < string.count && !s->out_of_memory; start = end) {
        uint32_t c = next[string.places[start]];
        while (end < string.count && next[string.places[end]] == c) end++;
        occurrences longer = {string.places + start, end - start, string.length + 1, string.size};
        if (may_grow && c < BPE_WORD_END) {
            longer.size += bpe_write_char(c, s->spelling + string.size);
            total += visit(s, longer, piece);
        } else {
            total += settle_places(l, longer, piece);
        }
    }
    if (piece != prefix) {
        bpe_trial_piece *found = &BPE_ITEMS(bpe_trial_piece, l->pieces)[piece];
        found->count = total;
        found->place = string.places[0];
    }
    return total;
}

static bool visit_all_strings(seeder *s) {
    bpe_unigram_learner *l = s->learner;
    size_t place_count = BPE_COUNT(uint32_t, l->text);
    occurrences empty = {.places = calloc(place_count + 1, sizeof *empty.places)};
    l->longest = calloc(place_count + 1, sizeof *l->longest);
    s->out_of_memory = !empty.places || !l->longest;
    if (!s->out_of_memory) {
        for (uint32_t number = 0; number < BPE_COUNT(bpe_laid_word, l->words); number++) {
            bpe_laid_word word = BPE_ITEMS(bpe_laid_word, l->words)[number];
            for (uint32_t place = word.place; place < word.place + word.length; place++) {
                l->longest[place] = number;
                empty.places[empty.count++] = place;
            }
        }
        if (empty.count) visit(s, empty, BPE_NO_PIECE);
    }
    free(empty.places);
    return !s->out_of_memory;
}

int bpe_find_seeds(bpe_unigram_learner *l, const bpe_counter *counter, const uint32_t *alphabet,
                   size_t alphabet_size) {
    /* Places and pieces are numbered in 32 bits, and each place adds at most one seed. */
    if (counter->distinct_bytes + counter->words + alphabet_size >= UINT32_MAX)
        return BPE_ERROR_DISTINCT_WORDS;
    seeder s = {.learner = l, .rules = counter->rules};
    bool done = add_alphabet(&s, alphabet, alphabet_size);
    for (const bpe_counted *word = bpe_first_word(counter); word && done;
         word = bpe_next_word(counter, word))
        done = lay_word(&s, word);
    done = done && visit_all_strings(&s);
    free(s.piece_of);
    bpe_release(&s.scratch);
    return done ? BPE_OK : BPE_ERROR_MEMORY;
}
