/* Binary search for a boundary. bsearch() finds only an element that is there. */
#ifndef PLUGPROF_SYMBOLS_BISECT_H
#define PLUGPROF_SYMBOLS_BISECT_H

/* The first index `i` from `low` up to `high` for which `is_past` holds, or else `high`. It must
 * hold for all later ones too. */
#define BISECT(i, low, high, is_past)                     \
    ({                                                    \
        unsigned low_ = (low), high_ = (high);            \
        while (low_ < high_) {                            \
            const unsigned i = low_ + (high_ - low_) / 2; \
            if (is_past)                                  \
                high_ = i;                                \
            else                                          \
                low_ = i + 1;                             \
        }                                                 \
        low_;                                             \
    })

#endif
