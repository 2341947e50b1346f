-- wrk's requests: the lines of a file, in order. Arguments: its path, and the mean pause in ms.
local requests, sent, pause = {}, 0, 0

function init(arguments)
  for body in io.lines(arguments[1]) do requests[#requests + 1] = wrk.format("POST", "/score", nil, body) end
  pause = tonumber(arguments[2])
  if pause == 0 then delay = nil end
end

function delay() return math.random(0, 2 * pause) end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"count":%d,"rate":%f,"median":%f,"p99":%f,"failed":%d}', summary.requests,
    summary.requests / summary.duration * 1e6, latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    errors.status + errors.connect + errors.read + errors.write + errors.timeout))
end
