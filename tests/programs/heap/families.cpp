// Calls each allocation function once, from a function named after it, and frees every block.
#include <initializer_list>
#include <malloc.h>
#include <new>

#include "work.h"

#define USE(name, allocate, release)   \
    extern "C" FRAME void use_##name() \
    {                                  \
        void *block = allocate;        \
        ESCAPE(block);                 \
        REQUIRE(block);                \
        release;                       \
    }

constexpr std::align_val_t wide{ 64 };

USE(malloc, malloc(101), free(block))
USE(calloc, calloc(2, 51), free(block))
USE(realloc, realloc(nullptr, 103), free(block))
USE(reallocarray, reallocarray(nullptr, 4, 26), free(block))
USE(posix_memalign, (posix_memalign(&block, 64, 105) == 0 ? block : nullptr), free(block))
USE(memalign, memalign(64, 106), free(block))
USE(valloc, valloc(107), free(block))
USE(aligned_alloc, aligned_alloc(64, 128), free(block))
USE(new, operator new(201), operator delete(block))
USE(new_array, operator new[](202), operator delete[](block))
USE(new_sized, operator new(203), operator delete(block, 203))
USE(new_array_sized, operator new[](204), operator delete[](block, 204))
USE(new_nothrow, operator new(205, std::nothrow), operator delete(block, std::nothrow))
USE(new_array_nothrow, operator new[](206, std::nothrow), operator delete[](block, std::nothrow))
USE(new_aligned, operator new(207, wide), operator delete(block, wide))
USE(new_array_aligned, operator new[](208, wide), operator delete[](block, wide))
USE(new_aligned_sized, operator new(209, wide), operator delete(block, 209, wide))
USE(new_array_aligned_sized, operator new[](210, wide), operator delete[](block, 210, wide))
USE(new_aligned_nothrow, operator new(211, wide, std::nothrow),
                         operator delete(block, wide, std::nothrow))
USE(new_array_aligned_nothrow, operator new[](212, wide, std::nothrow),
                               operator delete[](block, wide, std::nothrow))

int main()
{
    for (auto use : { use_malloc,
                      use_calloc,
                      use_realloc,
                      use_reallocarray,
                      use_posix_memalign,
                      use_memalign,
                      use_valloc,
                      use_aligned_alloc,
                      use_new,
                      use_new_array,
                      use_new_sized,
                      use_new_array_sized,
                      use_new_nothrow,
                      use_new_array_nothrow,
                      use_new_aligned,
                      use_new_array_aligned,
                      use_new_aligned_sized,
                      use_new_array_aligned_sized,
                      use_new_aligned_nothrow,
                      use_new_array_aligned_nothrow })
        use();
}
