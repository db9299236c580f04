-- Runs the session until each sink has its hash, and prints "hash HASH FORMAT ID" for each.
AudioEngine:set_backend("None (Dummy)", "", "")
AudioEngine:start()
load_session(os.getenv("HOME") .. "/session", "session")

for bus in Session:get_routes():iter() do
    local sink = bus:nth_plugin(2)

    if not sink:isnil() then
        while ARDOUR.LuaAPI.get_processor_param(sink, 1) ~= 8 do
            sleep(0.01)
        end
        print(string.format("hash %d %s", ARDOUR.LuaAPI.get_processor_param(sink, 0), bus:comment()))
    end
end
close_session()
