#!/bin/sh
# A Hadoop Streaming mapper: each word, a tab, and 1.
exec awk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'
