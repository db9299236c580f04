#include <openssl/core.h>
#include <openssl/core_dispatch.h>

#include "lose.h"

static OSSL_FUNC_CRYPTO_malloc_fn *allocate;

static const OSSL_ALGORITHM *query(void *context, int operation, int *no_cache)
{
    LOSE(allocate(200, "", 0));
    return NULL;
}

int OSSL_provider_init(const OSSL_CORE_HANDLE *handle, const OSSL_DISPATCH *core,
                       const OSSL_DISPATCH **provided, void **context)
{
    static const OSSL_DISPATCH functions[] = {
        { OSSL_FUNC_PROVIDER_QUERY_OPERATION, (void (*)(void))query },
        { 0 },
    };

    for (; core->function_id; core++)
        if (core->function_id == OSSL_FUNC_CRYPTO_MALLOC)
            allocate = OSSL_FUNC_CRYPTO_malloc(core);
    *provided = functions;
    return 1;
}
