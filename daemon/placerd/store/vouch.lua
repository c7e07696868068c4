#!lua flags=allow-oom
-- Returns the head, the lease's holder, this server's run id and the one that a leader vouched for.
-- Given this server's run id and its head's commit, it first vouches for this server.
-- As the script may write, a replica refuses it. A user without INFO gets an empty run id.
local summary, lease = unpack(KEYS)
local info = redis.pcall('INFO', 'server')
local run_id = type(info) == 'string' and string.match(info, 'run_id:(%x+)') or ''
local revision = redis.call('HGET', summary, 'revision')
local commit = redis.call('HGET', summary, 'commit')
local vouched = redis.call('HGET', summary, 'vouched')
if commit and run_id .. ' ' .. commit == ARGV[1] then
  redis.call('HSET', summary, 'vouched', run_id)
  vouched = run_id
end
return {revision or '0', commit or '', redis.call('GET', lease) or '', run_id, vouched or ''}
