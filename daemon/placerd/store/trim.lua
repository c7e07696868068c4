#!lua flags=allow-oom
-- Drops every journal entry that is published. That is safe for anyone, so it needs no lease.
local summary, journal, marks = unpack(KEYS)
local published = tonumber(redis.call('HGET', summary, 'published'))
if published then
  redis.call('XTRIM', journal, 'MINID', string.format('%d-0', published + 1))
  local last = redis.call('LINDEX', marks, -1)
  if last then
    redis.call('HSET', summary, 'trimmed_bytes', string.match(last, '%d+$'))
    redis.call('DEL', marks)
  end
end
