/* Hands one reference back to host.c, and may lose another. */
void object_ref(int *object);
void object_unref(void *context, int *object);

int *work(int *object, int leaks)
{
    object_ref(object); /* takes object */
    if (!leaks)
        object_unref(0, object);
    object_ref(object);
    return object;
}
