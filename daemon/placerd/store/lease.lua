#!lua flags=allow-oom
-- Takes, renews or releases the lease. Returns 1 if the caller held it or has taken it.
local action, caller, duration_ms = unpack(ARGV)
local holder = redis.call('GET', KEYS[1])
if holder ~= caller and (holder or action ~= 'take') then
  return 0
end
if action == 'release' then
  redis.call('DEL', KEYS[1])
else
  redis.call('SET', KEYS[1], caller, 'PX', duration_ms)
end
return 1
