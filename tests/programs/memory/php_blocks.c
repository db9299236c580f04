/* Uses each kind of function of PHP's allocator 100 times. PHP calls it through its FFI extension.
 */
#include <stddef.h>

void *allocate_56(void) __asm__("_emalloc_56");
void free_56(void *block) __asm__("_efree_56");
void *allocate_array(size_t count, size_t size, size_t header) __asm__("_safe_emalloc");
void *resize(void *block, size_t size) __asm__("_erealloc");
char *copy_text(const char *text, size_t length) __asm__("_estrndup");
void release(void *block) __asm__("_efree");

static __attribute__((noipa)) void from_bin(void)
{
    free_56(allocate_56());
    __asm__ volatile("");
}

static __attribute__((noipa)) void resized_array(void)
{
    release(resize(allocate_array(10, 30, 7), 5000));
    __asm__ volatile("");
}

static __attribute__((noipa)) void left_to_php(void)
{
    *copy_text("a request's text", 9) = 'A';
}

void plugin_main(void)
{
    for (int i = 0; i < 100; i++) {
        from_bin();
        resized_array();
        left_to_php();
    }
}
