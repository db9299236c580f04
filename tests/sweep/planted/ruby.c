#include <ruby.h>

#include "lose.h"

static VALUE work(VALUE self)
{
    LOSE(ruby_xmalloc(200));
    return rb_str_new_cstr("done");
}

void Init_planted(void)
{
    rb_define_module_function(rb_define_module("Planted"), "work", work, 0);
}
