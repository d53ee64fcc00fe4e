// Writes to a buffer that it has freed. Tests find the marked lines.
#include <level_zero/ze_api.h>

static ze_context_handle_t context;
static ze_device_handle_t device;

__attribute__((noinline)) static void *allocate_output(void) {
    ze_device_mem_alloc_desc_t description = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void *pointer;
    zeMemAllocDevice(context, &description, 400, 64, device, &pointer); // allocation
    return pointer;
}

int main(void) {
    static const char source[] = "kernel void follow(global ulong *link) { *(global int *)*link = 1; }";
    uint32_t count = 1;
    ze_driver_handle_t driver;
    zeInit(0);
    zeDriverGet(&count, &driver);
    zeDeviceGet(driver, &count, &device);
    zeContextCreate(driver, &(ze_context_desc_t){ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &context);

    ze_command_queue_desc_t queue = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
    ze_command_list_handle_t list;
    zeCommandListCreateImmediate(context, device, &queue, &list);
    ze_module_desc_t code = {ZE_STRUCTURE_TYPE_MODULE_DESC, NULL, 3, sizeof source, (const uint8_t *)source};
    ze_module_handle_t module;
    zeModuleCreate(context, device, &code, &module, NULL);
    ze_kernel_handle_t kernel;
    zeKernelCreate(module, &(ze_kernel_desc_t){ZE_STRUCTURE_TYPE_KERNEL_DESC, NULL, 0, "follow"}, &kernel);

    void **link;
    ze_host_mem_alloc_desc_t host = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    zeMemAllocHost(context, &host, sizeof *link, 64, (void **)&link);
    *link = allocate_output(); // call
    zeKernelSetGroupSize(kernel, 1, 1, 1);
    zeKernelSetArgumentValue(kernel, 0, sizeof link, &link);
    // The first launch makes the driver allocate its own buffers, so that none reuses the address.
    zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE);
    zeCommandListAppendLaunchKernel(list, kernel, &(ze_group_count_t){1, 1, 1}, NULL, 0, NULL);
    zeCommandListHostSynchronize(list, UINT64_MAX);
    zeMemFree(context, *link); // free
    zeCommandListAppendLaunchKernel(list, kernel, &(ze_group_count_t){1, 1, 1}, NULL, 0, NULL); // launch
    return zeCommandListHostSynchronize(list, UINT64_MAX);
}
