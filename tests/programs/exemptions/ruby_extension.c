/* It declares what it needs of Ruby, and so builds without the headers. */
#include "work.h"

typedef unsigned long VALUE;

void rb_define_global_function(const char *name, VALUE (*function)(VALUE), int arguments);
VALUE rb_str_new(const char *text, long length);
void *ruby_xmalloc(size_t size);

static VALUE make_text(VALUE self)
{
    const volatile VALUE text = rb_str_new(NULL, 2000);

    (void)self;
    return text;
}

static VALUE leak(VALUE self)
{
    void *volatile block = ruby_xmalloc(200);

    ESCAPE(block);
    block = NULL;
    return self;
}

EXPORT void Init_extension(void)
{
    rb_define_global_function("make_text", make_text, 0);
    rb_define_global_function("leak", leak, 0);
    ESCAPE(&leak);
}
