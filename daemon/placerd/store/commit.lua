#!lua
-- Commits one batch if the head is still the one that it read. Returns 1 if so, else 0.
-- KEYS: the summary, the journal, then one hash for each table in `changed`.
-- `records` is `changed` as the journal keeps it.
-- Redis never rolls a script back, so everything that can fail comes before the first write.
-- The line above makes a Redis that is out of memory refuse the script as a whole.
local parent, commit, revision, format, positions, changed, records, outputs = unpack(ARGV)
local summary, journal = KEYS[1], KEYS[2]

if (redis.call('HGET', summary, 'commit') or '') ~= parent then
  return 0
end
local tables = cmsgpack.unpack(changed)
local counts = {}
for index, changes in ipairs(tables) do
  local size = redis.call('HLEN', KEYS[index + 2]) -- fails unless it is a hash
  counts[index] = tonumber(redis.call('HGET', summary, 'count:' .. changes[1])) or size
end

-- unpack() fails at 8,000 values.
local function in_chunks(command, key, values)
  local affected = 0
  for first = 1, #values, 4000 do
    affected = affected
      + redis.call(command, key, unpack(values, first, math.min(first + 3999, #values)))
  end
  return affected
end

redis.call('XADD', journal, revision .. '-0',
  'parent', parent, 'commit', commit, 'records', records, 'outputs', outputs)
-- A count moves by what the commit adds and removes, so it goes on showing an earlier loss.
for index, changes in ipairs(tables) do
  local added = in_chunks('HSET', KEYS[index + 2], changes[2])
  local removed = in_chunks('HDEL', KEYS[index + 2], changes[3])
  redis.call('HSET', summary, 'count:' .. changes[1], counts[index] + added - removed)
end
redis.call('HSET', summary,
  'format', format, 'revision', revision, 'commit', commit, 'positions', positions)
redis.call('HINCRBY', summary, 'written_bytes', #records + #outputs)
return 1
