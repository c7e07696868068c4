#!lua flags=allow-oom
-- Returns 1 if this server's journal has the commit, else 0. It then writes a field unchanged,
-- because the WAIT that follows covers only what came before its own connection's last write.
local summary, journal = unpack(KEYS)
local id, commit = ARGV[1] .. '-0', ARGV[2]
local entry = redis.call('XRANGE', journal, id, id)[1]
if not entry or entry[2][4] ~= commit then
  return 0
end
redis.call('HSET', summary, 'commit', redis.call('HGET', summary, 'commit'))
return 1
