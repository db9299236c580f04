/* Loads the Vulkan loader, runs an empty compute shader on a CPU device
 * (lavapipe), destroys every object it made and unloads the loader again.
 *
 * usage: vulkan_cycle [CYCLES]
 *
 * This program allocates nothing itself, so whatever a cycle leaves behind
 * belongs to the loader, the driver or their dependencies.
 */
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan.h>

#include "specimen.h"

#define CHECK(call) REQUIRE((call) == VK_SUCCESS)

/* Declares a local pointer named like the function; needs `loader` in scope. */
#define IMPORT(name)                                    \
    PFN_##name name = (PFN_##name)dlsym(loader, #name); \
    REQUIRE(name)

#define OP(opcode, words) ((uint32_t)(words) << 16 | (opcode))

/* SPIR-V for `void main() {}` with a 1 x 1 x 1 work group. */
static const uint32_t empty_shader[] = {
    0x07230203, 0x00010000, 0,  5,          0,    /* magic, version 1.0, ids below 5   */
    OP(17, 2),  1,                                /* Capability Shader                 */
    OP(14, 3),  0,          1,                    /* MemoryModel Logical GLSL450       */
    OP(15, 5),  5,          1,  0x6e69616d, 0,    /* EntryPoint GLCompute %1 "main"    */
    OP(16, 6),  1,          17, 1,          1, 1, /* ExecutionMode %1 LocalSize 1 1 1  */
    OP(19, 2),  2,                                /* %2 = TypeVoid                     */
    OP(33, 3),  3,          2,                    /* %3 = TypeFunction %2              */
    OP(54, 5),  2,          1,  0,          3,    /* %1 = Function %2 None %3          */
    OP(248, 2), 4,                                /* %4 = Label                        */
    OP(253, 1),                                   /* Return                            */
    OP(56, 1),                                    /* FunctionEnd                       */
};

static VkPhysicalDevice find_cpu_device(void *loader, VkInstance instance)
{
    IMPORT(vkEnumeratePhysicalDevices);
    IMPORT(vkGetPhysicalDeviceProperties);
    VkPhysicalDevice devices[16];
    uint32_t count = 16;

    REQUIRE(vkEnumeratePhysicalDevices(instance, &count, devices) >= VK_SUCCESS);
    for (uint32_t i = 0; i < count; i++) {
        VkPhysicalDeviceProperties properties;

        vkGetPhysicalDeviceProperties(devices[i], &properties);
        if (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU)
            return devices[i];
    }
    return VK_NULL_HANDLE;
}

/* The driver may put off compiling the shader until it is dispatched. */
static FRAME void dispatch_once(void *loader, VkDevice device, VkPipeline pipeline)
{
    IMPORT(vkCreateCommandPool);
    IMPORT(vkAllocateCommandBuffers);
    IMPORT(vkBeginCommandBuffer);
    IMPORT(vkCmdBindPipeline);
    IMPORT(vkCmdDispatch);
    IMPORT(vkEndCommandBuffer);
    IMPORT(vkGetDeviceQueue);
    IMPORT(vkQueueSubmit);
    IMPORT(vkQueueWaitIdle);
    IMPORT(vkDestroyCommandPool);
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkQueue queue;

    VkCommandPoolCreateInfo pool_info = { .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO };
    CHECK(vkCreateCommandPool(device, &pool_info, NULL, &pool));

    VkCommandBufferAllocateInfo allocate_info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = pool,
        .commandBufferCount = 1,
    };
    CHECK(vkAllocateCommandBuffers(device, &allocate_info, &commands));

    VkCommandBufferBeginInfo begin_info = { .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO };
    CHECK(vkBeginCommandBuffer(commands, &begin_info));
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdDispatch(commands, 1, 1, 1);
    CHECK(vkEndCommandBuffer(commands));

    VkSubmitInfo submit_info = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
        .commandBufferCount = 1,
        .pCommandBuffers = &commands,
    };
    vkGetDeviceQueue(device, 0, 0, &queue);
    CHECK(vkQueueSubmit(queue, 1, &submit_info, VK_NULL_HANDLE));
    CHECK(vkQueueWaitIdle(queue));
    vkDestroyCommandPool(device, pool, NULL);
}

static FRAME void run_pipeline(void *loader, VkDevice device)
{
    IMPORT(vkCreateShaderModule);
    IMPORT(vkCreatePipelineLayout);
    IMPORT(vkCreateComputePipelines);
    IMPORT(vkDestroyPipeline);
    IMPORT(vkDestroyPipelineLayout);
    IMPORT(vkDestroyShaderModule);
    VkShaderModule shader;
    VkPipelineLayout layout;
    VkPipeline pipeline;

    VkShaderModuleCreateInfo shader_info = {
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
        .codeSize = sizeof empty_shader,
        .pCode = empty_shader,
    };
    CHECK(vkCreateShaderModule(device, &shader_info, NULL, &shader));

    VkPipelineLayoutCreateInfo layout_info = { .sType =
                                                   VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO };
    CHECK(vkCreatePipelineLayout(device, &layout_info, NULL, &layout));

    VkComputePipelineCreateInfo pipeline_info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {
            .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
            .stage = VK_SHADER_STAGE_COMPUTE_BIT,
            .module = shader,
            .pName = "main",
        },
        .layout = layout,
    };
    CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &pipeline_info, NULL, &pipeline));

    dispatch_once(loader, device, pipeline);

    vkDestroyPipeline(device, pipeline, NULL);
    vkDestroyPipelineLayout(device, layout, NULL);
    vkDestroyShaderModule(device, shader, NULL);
}

static FRAME void run_cycle(void)
{
    void *loader = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
    REQUIRE(loader);
    IMPORT(vkCreateInstance);
    IMPORT(vkCreateDevice);
    IMPORT(vkDestroyDevice);
    IMPORT(vkDestroyInstance);
    VkInstance instance;
    VkDevice device;

    VkInstanceCreateInfo instance_info = { .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO };
    CHECK(vkCreateInstance(&instance_info, NULL, &instance));

    VkPhysicalDevice cpu_device = find_cpu_device(loader, instance);
    REQUIRE(cpu_device != VK_NULL_HANDLE);

    /* lavapipe has a single queue family, which can do everything. */
    const float priority = 1.0f;
    VkDeviceQueueCreateInfo queue_info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
        .queueCount = 1,
        .pQueuePriorities = &priority,
    };
    VkDeviceCreateInfo device_info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queue_info,
    };
    CHECK(vkCreateDevice(cpu_device, &device_info, NULL, &device));

    run_pipeline(loader, device);

    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
    REQUIRE(dlclose(loader) == 0);
}

int main(int argc, char **argv)
{
    long cycles = argc > 1 ? strtol(argv[1], NULL, 10) : 1;

    if (argc > 2 || cycles < 1) {
        fputs("usage: vulkan_cycle [CYCLES]\n", stderr);
        return 2;
    }
    for (long i = 1; i <= cycles; i++) {
        run_cycle();
        say("vulkan_cycle: cycle %ld done\n", i);
    }
    return 0;
}
