/* Calls that take the same arguments as their twins in the driver API. */
#include "runtime.h"

#define TWIN(name, twin) \
    EXPORT CUresult name(Word a, Word b, Word c, Word d, Word e, Word f) { return DRIVER(twin, a, b, c, d, e, f); }

#define TWIN_IN_CONTEXT(name, twin)                                        \
    EXPORT CUresult name(Word a, Word b, Word c, Word d, Word e, Word f) { \
        TRY(need_context());                                               \
        return DRIVER(twin, a, b, c, d, e, f);                             \
    }

/* clang-format off */
TWIN(cudaDeviceCanAccessPeer, cuDeviceCanAccessPeer)
TWIN(cudaDeviceGetAttribute, cuDeviceGetAttribute)
TWIN(cudaDeviceGetByPCIBusId, cuDeviceGetByPCIBusId)
TWIN(cudaDeviceGetP2PAttribute, cuDeviceGetP2PAttribute)
TWIN(cudaDeviceGetPCIBusId, cuDeviceGetPCIBusId)
TWIN(cudaGLGetDevices, cuGLGetDevices_v2)

TWIN_IN_CONTEXT(cudaDeviceGetLimit, cuCtxGetLimit)
TWIN_IN_CONTEXT(cudaDeviceGetStreamPriorityRange, cuCtxGetStreamPriorityRange)
TWIN_IN_CONTEXT(cudaDeviceSetLimit, cuCtxSetLimit)
TWIN_IN_CONTEXT(cudaDeviceSynchronize, cuCtxSynchronize)
TWIN_IN_CONTEXT(cudaProfilerStart, cuProfilerStart)
TWIN_IN_CONTEXT(cudaProfilerStop, cuProfilerStop)

TWIN_IN_CONTEXT(cudaFree, cuMemFree_v2)
TWIN_IN_CONTEXT(cudaFreeAsync, cuMemFreeAsync)
TWIN_IN_CONTEXT(cudaFreeHost, cuMemFreeHost)
TWIN_IN_CONTEXT(cudaHostAlloc, cuMemHostAlloc)
TWIN_IN_CONTEXT(cudaHostGetDevicePointer, cuMemHostGetDevicePointer_v2)
TWIN_IN_CONTEXT(cudaHostRegister, cuMemHostRegister_v2)
TWIN_IN_CONTEXT(cudaHostUnregister, cuMemHostUnregister)
TWIN_IN_CONTEXT(cudaMallocAsync, cuMemAllocAsync)
TWIN_IN_CONTEXT(cudaMallocHost, cuMemAllocHost_v2)
TWIN_IN_CONTEXT(cudaMallocManaged, cuMemAllocManaged)
TWIN_IN_CONTEXT(cudaMemGetInfo, cuMemGetInfo_v2)

TWIN_IN_CONTEXT(cudaLaunchHostFunc, cuLaunchHostFunc)
TWIN_IN_CONTEXT(cudaStreamAddCallback, cuStreamAddCallback)
TWIN_IN_CONTEXT(cudaStreamCreateWithFlags, cuStreamCreate)
TWIN_IN_CONTEXT(cudaStreamCreateWithPriority, cuStreamCreateWithPriority)
TWIN_IN_CONTEXT(cudaStreamDestroy, cuStreamDestroy_v2)
TWIN_IN_CONTEXT(cudaStreamGetCaptureInfo, cuStreamGetCaptureInfo_v2)
TWIN_IN_CONTEXT(cudaStreamGetCaptureInfo_v2, cuStreamGetCaptureInfo_v2)
TWIN_IN_CONTEXT(cudaStreamGetCaptureInfo_v3, cuStreamGetCaptureInfo_v2)
TWIN_IN_CONTEXT(cudaStreamGetDevice, cuStreamGetDevice)
TWIN_IN_CONTEXT(cudaStreamGetFlags, cuStreamGetFlags)
TWIN_IN_CONTEXT(cudaStreamGetPriority, cuStreamGetPriority)
TWIN_IN_CONTEXT(cudaStreamIsCapturing, cuStreamIsCapturing)
TWIN_IN_CONTEXT(cudaStreamQuery, cuStreamQuery)
TWIN_IN_CONTEXT(cudaStreamSynchronize, cuStreamSynchronize)
TWIN_IN_CONTEXT(cudaStreamWaitEvent, cuStreamWaitEvent)
TWIN_IN_CONTEXT(cudaThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode)

TWIN_IN_CONTEXT(cudaEventCreateWithFlags, cuEventCreate)
TWIN_IN_CONTEXT(cudaEventDestroy, cuEventDestroy_v2)
TWIN_IN_CONTEXT(cudaEventElapsedTime, cuEventElapsedTime)
TWIN_IN_CONTEXT(cudaEventQuery, cuEventQuery)
TWIN_IN_CONTEXT(cudaEventRecord, cuEventRecord)
TWIN_IN_CONTEXT(cudaEventRecordWithFlags, cuEventRecordWithFlags)
TWIN_IN_CONTEXT(cudaEventSynchronize, cuEventSynchronize)

TWIN_IN_CONTEXT(cudaIpcCloseMemHandle, cuIpcCloseMemHandle)
TWIN_IN_CONTEXT(cudaIpcGetEventHandle, cuIpcGetEventHandle)
TWIN_IN_CONTEXT(cudaIpcGetMemHandle, cuIpcGetMemHandle)

TWIN_IN_CONTEXT(cudaDestroyExternalMemory, cuDestroyExternalMemory)
TWIN_IN_CONTEXT(cudaExternalMemoryGetMappedBuffer, cuExternalMemoryGetMappedBuffer)
TWIN_IN_CONTEXT(cudaFreeMipmappedArray, cuMipmappedArrayDestroy)
TWIN_IN_CONTEXT(cudaGetMipmappedArrayLevel, cuMipmappedArrayGetLevel)
TWIN_IN_CONTEXT(cudaImportExternalMemory, cuImportExternalMemory)

TWIN_IN_CONTEXT(cudaGraphicsGLRegisterBuffer, cuGraphicsGLRegisterBuffer)
TWIN_IN_CONTEXT(cudaGraphicsGLRegisterImage, cuGraphicsGLRegisterImage)
TWIN_IN_CONTEXT(cudaGraphicsMapResources, cuGraphicsMapResources)
TWIN_IN_CONTEXT(cudaGraphicsResourceGetMappedPointer, cuGraphicsResourceGetMappedPointer_v2)
TWIN_IN_CONTEXT(cudaGraphicsResourceSetMapFlags, cuGraphicsResourceSetMapFlags_v2)
TWIN_IN_CONTEXT(cudaGraphicsSubResourceGetMappedArray, cuGraphicsSubResourceGetMappedArray)
TWIN_IN_CONTEXT(cudaGraphicsUnmapResources, cuGraphicsUnmapResources)
TWIN_IN_CONTEXT(cudaGraphicsUnregisterResource, cuGraphicsUnregisterResource)
/* clang-format on */

/* These are their twins with no flags. */

EXPORT CUresult cudaStreamCreate(void **stream) {
    TRY(need_context());
    return DRIVER(cuStreamCreate, stream, 0);
}

EXPORT CUresult cudaEventCreate(void **event) {
    TRY(need_context());
    return DRIVER(cuEventCreate, event, 0);
}

/* These take a handle by value, so it cannot be passed on as words. */

EXPORT CUresult cudaIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    TRY(need_context());
    CUresult (*open_handle)(CUdeviceptr *, CUipcMemHandle, unsigned) = driver_function("cuIpcOpenMemHandle_v2");
    return noted(open_handle(address, handle, flags));
}

EXPORT CUresult cudaIpcOpenEventHandle(void **event, CUipcEventHandle handle) {
    TRY(need_context());
    CUresult (*open_handle)(void **, CUipcEventHandle) = driver_function("cuIpcOpenEventHandle");
    return noted(open_handle(event, handle));
}
