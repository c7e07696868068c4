#!lua flags=allow-oom
-- Puts staged tables in place of a cell's, if the head is still the one that the caller saw.
-- Returns 1 if so, 0 if the head has moved or the lease is lost, and -1 if a table is not whole.
-- KEYS: the summary, the journal, the marks, the lease, then each table and its staged copy.
-- ARGV: as named below, then the name and number of records of each staged table.
-- `holder` is a daemon that heals, or empty for an operator's command.
local holder, old, parent, commit, revision, format, positions, records, outputs = unpack(ARGV)
local summary, journal, marks, lease = unpack(KEYS)
local tables = (#KEYS - 4) / 2

if (redis.call('HGET', summary, 'commit') or '') ~= old then
  return 0
end
if holder ~= '' and redis.call('GET', lease) ~= holder then
  return 0
end
for index = 1, tables do
  if redis.call('HLEN', KEYS[4 + 2 * index]) ~= tonumber(ARGV[9 + 2 * index]) then
    return -1
  end
end

redis.call('UNLINK', summary, journal, marks)
for index = 1, tables do
  local live, staged = KEYS[3 + 2 * index], KEYS[4 + 2 * index]
  local name, count = ARGV[8 + 2 * index], ARGV[9 + 2 * index]
  redis.call('UNLINK', live)
  if count ~= '0' then
    redis.call('RENAME', staged, live)
    redis.call('PERSIST', live)
  end
  redis.call('HSET', summary, 'count:' .. name, count)
end
redis.call('XADD', journal, revision .. '-0',
  'parent', parent, 'commit', commit, 'records', records, 'outputs', outputs)
redis.call('HSET', summary, 'format', format, 'revision', revision, 'commit', commit,
  'positions', positions, 'published', string.format('%d', revision - 1))
if holder == '' then
  -- Without the lease, a leader of the old state can no longer move the outbox cursor.
  redis.call('UNLINK', lease)
  redis.call('HSET', summary, 'restored', 1)
end
return 1
