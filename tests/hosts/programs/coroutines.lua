-- Compiled traces have no unwind data, and errors unwind through the C++ exception machinery.
local next_sum = coroutine.wrap(function()
    for round = 1, math.huge do
        local sum = 0
        for n = 1, 20000 do sum = (sum + n * round) % 1000003 end
        coroutine.yield(select(2, pcall(error, sum)))
    end
end)
local total = 0
for _ = 1, 1000 do total = total + next_sum() end
print(total)
