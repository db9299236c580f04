/* A second plugin: it can hold a block, and be linked against the first. */
void *slot;
