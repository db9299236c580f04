/* A plugin that compiles a function with LLVM's MCJIT and runs it.
 *
 * plugin_main spends JIT_MS (500) of CPU in the generated function `jit_hot`,
 * called from run_jitted, and disposes of every LLVM object it made.  With
 * JIT_SHUTDOWN=1 a destructor also calls LLVMShutdown inside dlclose.
 * Meant for one calling thread.
 */
#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/Target.h>

#include "specimen.h"

enum { MULTIPLIER = 1664525, INCREMENT = 1013904223 };

typedef uint32_t hot_function(uint32_t steps);

/* What jit_hot computes; `steps` must be at least 1. */
static uint32_t reference_hot(uint32_t steps)
{
    uint32_t state = 1;

    do
        state = state * MULTIPLIER + INCREMENT;
    while (--steps);
    return state;
}

static FRAME LLVMModuleRef build_module(LLVMContextRef context)
{
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext("specimen", context);
    LLVMTypeRef i32 = LLVMInt32TypeInContext(context);
    LLVMValueRef one = LLVMConstInt(i32, 1, 0);
    LLVMValueRef function = LLVMAddFunction(module, "jit_hot", LLVMFunctionType(i32, &i32, 1, 0));
    LLVMBasicBlockRef entry = LLVMAppendBasicBlockInContext(context, function, "entry");
    LLVMBasicBlockRef loop = LLVMAppendBasicBlockInContext(context, function, "loop");
    LLVMBasicBlockRef done = LLVMAppendBasicBlockInContext(context, function, "done");
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);

    LLVMPositionBuilderAtEnd(builder, entry);
    LLVMBuildBr(builder, loop);

    LLVMPositionBuilderAtEnd(builder, loop);
    LLVMValueRef state = LLVMBuildPhi(builder, i32, "state");
    LLVMValueRef steps = LLVMBuildPhi(builder, i32, "steps");
    LLVMValueRef product = LLVMBuildMul(builder, state, LLVMConstInt(i32, MULTIPLIER, 0), "");
    LLVMValueRef next_state = LLVMBuildAdd(builder, product, LLVMConstInt(i32, INCREMENT, 0), "");
    LLVMValueRef next_steps = LLVMBuildSub(builder, steps, one, "");
    LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, next_steps, ""), done, loop);

    LLVMBasicBlockRef from[] = { entry, loop };
    LLVMAddIncoming(state, (LLVMValueRef[]){ one, next_state }, from, 2);
    LLVMAddIncoming(steps, (LLVMValueRef[]){ LLVMGetParam(function, 0), next_steps }, from, 2);

    LLVMPositionBuilderAtEnd(builder, done);
    LLVMBuildRet(builder, next_state);

    LLVMDisposeBuilder(builder);
    REQUIRE(!LLVMVerifyModule(module, LLVMPrintMessageAction, NULL));
    return module;
}

static FRAME void run_jitted(hot_function *hot, long ms)
{
    int64_t end = thread_cpu_ns() + (int64_t)ms * 1000000;

    REQUIRE(hot(1000) == reference_hot(1000));
    while (thread_cpu_ns() < end)
        hot(500000);
}

EXPORT void plugin_main(void)
{
    struct LLVMMCJITCompilerOptions options;
    LLVMExecutionEngineRef engine;
    char *error = NULL;

    LLVMLinkInMCJIT();
    REQUIRE(!LLVMInitializeNativeTarget() && !LLVMInitializeNativeAsmPrinter());

    LLVMContextRef context = LLVMContextCreate();
    LLVMInitializeMCJITCompilerOptions(&options, sizeof options);
    if (LLVMCreateMCJITCompilerForModule(&engine, build_module(context), &options, sizeof options,
                                         &error))
        say("llvm_jit: %s\n", error);
    REQUIRE(!error);

    hot_function *hot = (hot_function *)(uintptr_t)LLVMGetFunctionAddress(engine, "jit_hot");
    REQUIRE(hot);
    run_jitted(hot, env_long("JIT_MS", 500));

    LLVMDisposeExecutionEngine(engine); /* owns the module */
    LLVMContextDispose(context);
    say("llvm_jit: done\n");
}

__attribute__((destructor)) static void shut_llvm_down(void)
{
    if (env_long("JIT_SHUTDOWN", 0))
        LLVMShutdown();
}
