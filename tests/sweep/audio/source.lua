ardour { ["type"] = "dsp", name = "Test Source", license = "MIT", author = "plugprof",
         description = "The same noise in every run, from the first block on" }

local state = 1

function dsp_ioconfig()
    return { { audio_in = -1, audio_out = -1 } }
end

function dsp_run(_, outputs, frames)
    if state == 0 then return end
    for _, output in ipairs(outputs) do
        local samples = output:array()
        for i = 1, frames do
            state = (state * 1664525 + 1013904223) % 4294967296
            samples[i] = state / 4294967296 - 0.5
        end
    end
    blocks = (blocks or 0) + 1
    if blocks == 8 then state = 0 end
end
