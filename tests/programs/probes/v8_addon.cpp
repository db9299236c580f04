/* A Node addon on V8's own API. V8 reads, and may rewrite, the address that `make` returns to. */
#include <node.h>

static void make(const v8::FunctionCallbackInfo<v8::Value> &call)
{
    v8::Isolate *isolate = call.GetIsolate();

    if (call[0]->IsTrue())
        isolate->ThrowException(v8::Exception::Error(v8::String::Empty(isolate)));
    else
        call.GetReturnValue().Set(v8::Array::New(isolate, 100));
}

static void initialise(v8::Local<v8::Object> exports, v8::Local<v8::Value>, void *)
{
    NODE_SET_METHOD(exports, "make", make);
}

NODE_MODULE(v8_addon, initialise)
