-- Sends each request of the file in turn, and prints the totals on one line. A zero byte ends each
-- request.

local requests, turn = {}, 0

function init(arguments)
  for text in io.open(arguments[1], "rb"):read("*a"):gmatch("%Z+") do
    requests[#requests + 1] = text
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(string.format("totals %d %d %d %d", summary.requests, summary.duration, failed, latency:percentile(99)))
end
