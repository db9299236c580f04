-- Makes a session with a bus for each line "FORMAT ID" of plugins.txt: a source, that plugin, a sink.
AudioEngine:set_backend("None (Dummy)", "", "")
AudioEngine:start()
create_session(os.getenv("HOME") .. "/session", "session", 48000)

local function append(bus, plugin, what)
    assert(not plugin:isnil(), what)
    assert(bus:add_processor_by_index(plugin, -1, nil, true) == 0, what)
end

for line in io.lines("plugins.txt") do
    local format, id = line:match("(%S+) (.*)")
    local bus = Session:new_audio_route(2, 2, nil, 1, "bus", ARDOUR.PresentationInfo.Flag.AudioBus,
                                        ARDOUR.PresentationInfo.max_order):front()

    bus:set_comment(line, nil)
    append(bus, ARDOUR.LuaAPI.new_luaproc(Session, "Test Source"), "source")
    append(bus, ARDOUR.LuaAPI.new_plugin(Session, id, ARDOUR.PluginType[format], ""), line)
    append(bus, ARDOUR.LuaAPI.new_luaproc(Session, "Test Sink"), "sink")
end
Session:save_state("", false, false, false, false, false)
close_session()
