/* A DLL that has libstdc++ linked in would lose its pool for exceptions at each unload. */
namespace __gnu_cxx
{
void __freeres();
}

__attribute__((destructor)) static void free_pool()
{
    __gnu_cxx::__freeres();
}
