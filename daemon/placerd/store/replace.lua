#!lua flags=allow-oom
-- Puts staged tables in place of a cell's, if the head is still the one that the caller saw.
-- Returns 1 if so, 0 if the head has moved, and -1 if a staged table is not whole.
-- KEYS: the summary, the journal, the marks, the lease, then each table and its staged copy.
-- ARGV: as named below, then the number of records in each staged table.
local parent, commit, revision, format, positions, records, outputs = unpack(ARGV)
local summary, journal = KEYS[1], KEYS[2]
local tables = (#KEYS - 4) / 2

if (redis.call('HGET', summary, 'commit') or '') ~= parent then
  return 0
end
for index = 1, tables do
  if redis.call('HLEN', KEYS[4 + 2 * index]) ~= tonumber(ARGV[7 + index]) then
    return -1
  end
end

-- Without the lease, a leader of the old state can no longer move the outbox cursor.
redis.call('UNLINK', summary, journal, KEYS[3], KEYS[4])
for index = 1, tables do
  local live, staged = KEYS[3 + 2 * index], KEYS[4 + 2 * index]
  redis.call('UNLINK', live)
  if ARGV[7 + index] ~= '0' then
    redis.call('RENAME', staged, live)
    redis.call('PERSIST', live)
  end
end
-- No commit has this parent, so every daemon sees a gap and loads the cell again.
redis.call('XADD', journal, revision .. '-0',
  'parent', 'replaced', 'commit', commit, 'records', records, 'outputs', outputs)
redis.call('HSET', summary, 'format', format, 'revision', revision, 'commit', commit,
  'positions', positions, 'published', string.format('%d', revision - 1))
return 1
