-- wrk's requests: varied observers and values. Arguments: observers, placed (0 or 1), mean pause in ms, seed.
local observers, placed, pause

function init(arguments)
  observers, placed, pause = tonumber(arguments[1]), arguments[2] == "1", tonumber(arguments[3])
  math.randomseed(tonumber(arguments[4]))
  if pause == 0 then delay = nil end
end

function delay() return math.random(0, 2 * pause) end

function request()
  local observer, kind = math.random(0, observers - 1), math.random()
  local value = kind < 0.35 and 0 or kind < 0.9 and math.random(1, 60) or math.random(1, 300) / 10
  local body = string.format('{"observer":"o%d","value":%g', observer, value)
  if placed then
    body = body .. string.format(',"site":"s%d"', observer)
    body = body .. string.format(',"latitude":%.4f,"longitude":%.4f', 27 + observer % 101 / 101, 85 + observer % 97 / 97)
  end
  return wrk.format("POST", "/score", nil, body .. "}")
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"rate":%f,"median":%f,"p99":%f,"failed":%d}', summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    errors.status + errors.connect + errors.read + errors.write + errors.timeout))
end
