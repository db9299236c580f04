#include <php.h>

#include "lose.h"

ZEND_BEGIN_ARG_INFO(no_arguments, 0)
ZEND_END_ARG_INFO()

static PHP_FUNCTION(work)
{
    LOSE(pemalloc(200, true));
    RETURN_STRING("done");
}

static const zend_function_entry functions[] = { PHP_FE(work, no_arguments) PHP_FE_END };
static zend_module_entry planted_module_entry = { STANDARD_MODULE_HEADER, "planted", functions,
                                                  .version = "1", STANDARD_MODULE_PROPERTIES };

ZEND_GET_MODULE(planted)
