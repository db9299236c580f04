ardour { ["type"] = "dsp", name = "Test Sink", license = "MIT", author = "plugprof",
         description = "Shows a hash of every bit of its first eight blocks" }

local hash, blocks = 0, 0

function dsp_ioconfig()
    return { { audio_in = -1, audio_out = -1 } }
end

function dsp_params()
    return { { ["type"] = "output", name = "Hash", min = 0, max = 16777216, default = 0 },
             { ["type"] = "output", name = "Blocks", min = 0, max = 8, default = 0 } }
end

function dsp_run(inputs, _, frames)
    CtrlPorts:array()[1] = hash
    CtrlPorts:array()[2] = blocks
    if blocks == 8 then return end
    blocks = blocks + 1
    for _, input in ipairs(inputs) do
        local samples = input:array()
        for i = 1, frames do
            hash = (hash * 31 + string.unpack("I4", string.pack("f", samples[i]))) % 16777213
        end
    end
end
