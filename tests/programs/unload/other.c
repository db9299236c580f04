/* A second plugin: it can hold a block, and be linked against the first. */
void *slot;

#ifdef CALLS
void CALLS(void);

__attribute__((constructor)) static void call_at_load(void)
{
    CALLS();
}
#endif
