/* A driver that finds no hardware of its own, as most of those installed do. */
#include <string.h>
#include <vulkan/vk_icd.h>

#include "lose.h"

static VkResult list_extensions(const char *layer, uint32_t *count, VkExtensionProperties *list)
{
    *count = 0;
    return VK_SUCCESS;
}

static VkResult create_instance(const VkInstanceCreateInfo *wanted,
                                const VkAllocationCallbacks *allocator, VkInstance *instance)
{
    LOSE(malloc(200));
    return VK_ERROR_INCOMPATIBLE_DRIVER;
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char *name)
{
    if (strcmp(name, "vkEnumerateInstanceExtensionProperties") == 0)
        return (PFN_vkVoidFunction)list_extensions;
    return strcmp(name, "vkCreateInstance") == 0 ? (PFN_vkVoidFunction)create_instance : NULL;
}
