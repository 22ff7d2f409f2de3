# Save and restore speed against one setting, with the range of the repeats. Reads: axis, series
# (their names), ticks (labels for the rows' x, by their column "tick").
set xlabel axis." (log scale)"
stats data using "x" nooutput
least_x = STATS_min / 1.25
most_x = STATS_max * 1.25
set bmargin 6
array panels[2] = ["durable save, GiB/s", "cold restore, GiB/s"]

set multiplot
do for [p = 1:2] {
    set lmargin at screen 0.075 + (p - 1) * 0.5
    set rmargin at screen 0.48 + (p - 1) * 0.5
    set ylabel panels[p]
    unset logscale
    set autoscale
    stats data using (only("panel", p, "most")) nooutput
    set xrange [least_x:most_x]
    set yrange [0:1.05 * STATS_max]
    set logscale x
    speed(s) = column("panel") == p ? only("series", s, "median") : NaN
    plot for [s = series_count:1:-1] data using "x":(speed(s)):"least":"most":\
            xtic(ticks[int(column("tick"))]) with yerrorbars pointtype -1 \
            linecolor rgb colour(s) notitle, \
        for [s = 1:series_count] data using "x":(speed(s)) with linespoints \
            linewidth (s == 1 ? 2.5 : 1.5) pointtype shape(s) linecolor rgb colour(s) \
            title series[s]
    unset label
    set key off
}
unset multiplot
