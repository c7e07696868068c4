#!lua flags=allow-oom
-- Advances the outbox cursor, and trims the published journal by age and by size.
-- Each advance leaves a mark "revision time_ms written_bytes", so that trimming needs to read no
-- entry and any later leader can go on with it.
local summary, journal, marks, lease = unpack(KEYS)
local holder, revision = ARGV[1], tonumber(ARGV[2])
local keep_ms, keep_bytes = tonumber(ARGV[3]), tonumber(ARGV[4])

local function stored(field)
  return tonumber(redis.call('HGET', summary, field)) or 0
end

-- A deposed leader's revisions may belong to a history that a Redis failover has lost.
if redis.call('GET', lease) ~= holder or revision > stored('revision') then
  return 0
end
redis.call('HDEL', summary, 'restored') -- a leader has copied it to Kafka by now
local time = redis.call('TIME')
local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)
local written = stored('written_bytes')
if revision > stored('published') then
  redis.call('HSET', summary, 'published', ARGV[2])
  redis.call('RPUSH', marks, string.format('%d %d %d', revision, now_ms, written))
end

while true do
  local mark = redis.call('LINDEX', marks, 0)
  if not mark then
    return 1
  end
  local through, marked_ms, bytes = string.match(mark, '(%d+) (%d+) (%d+)')
  if now_ms - marked_ms <= keep_ms and written - stored('trimmed_bytes') <= keep_bytes then
    return 1
  end
  redis.call('XTRIM', journal, 'MINID', string.format('%d-0', through + 1))
  redis.call('HSET', summary, 'trimmed_bytes', bytes)
  redis.call('LPOP', marks)
end
