#!/bin/sh
# Grants one role its rights in one cell. See docs/deployment.md.
set -eu

usage() {
    echo "usage: $0 daemon|agent|follower|producer|operator|alerts PRINCIPAL CELL [KAFKA-ACLS OPTION...]" >&2
    exit 2
}

[ $# -ge 3 ] || usage
role=$1 principal=$2 cell=$3
shift 3

case $role in
daemon) # it writes requests and control for POST /v1/events
    all=heartbeats,requests,control,decisions,risks,dead-letters,state
    rights="Create:$all Read:$all DescribeConfigs:$all AlterConfigs:$all
            Write:requests,control,decisions,risks,dead-letters,state
            Delete:state" ;;
agent) rights="Write:heartbeats" ;;
follower) rights="Write:heartbeats Read:decisions" ;;
producer) rights="Write:requests Read:decisions,risks" ;;
operator) rights="Write:requests,control Read:decisions,risks,dead-letters" ;;
alerts) rights="Read:risks" ;;
*) usage ;;
esac

grant() {
    "${KAFKA_ACLS:-kafka-acls.sh}" "$@" --add --allow-principal "$principal"
}

grant_on_topics() {
    operation=${1%:*} topics=${1#*:}
    shift
    for topic in $(echo "$topics" | tr , ' '); do
        set -- "$@" --topic "placerd.$cell.$topic"
    done
    grant "$@" --operation "$operation"
}

for right in $rights; do
    grant_on_topics "$right" "$@"
done
if [ "$role" = daemon ]; then
    grant "$@" --group "placerd.$cell" --operation Read
fi
