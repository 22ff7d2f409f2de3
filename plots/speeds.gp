# Save and restore speed against one setting, with the range of the repeats. Reads: axis, series
# (their names), ticks (labels for the rows' x, by their column "tick").
stats data using "x":"most" nooutput
set xrange [STATS_min_x / 1.25:STATS_max_x * 1.25]
set yrange [0:1.05 * STATS_max_y]
set logscale x
set xlabel axis." (log scale)"
set bmargin 6.5
array panels[2] = ["durable save, GiB/s", "cold restore, GiB/s"]
do for [s = 1:series_count] {
    set style line s linewidth (s == 1 ? 2.5 : 1.3) pointtype shape(s) linecolor rgb colour(s)
}
# The series stand a little apart, so that their ranges can be told from each other.
place(s) = column("x") * (STATS_max_x / STATS_min_x) ** (0.008 * (s - 1))

set multiplot
do for [p = 1:2] {
    set lmargin at screen 0.075 + (p - 1) * 0.5
    set rmargin at screen 0.48 + (p - 1) * 0.5
    set ylabel panels[p]
    speed(s) = column("panel") == p ? only("series", s, "median") : NaN
    plot data using "x":(speed(1)):xtic(ticks[int(column("tick"))]) with dots notitle, \
        for [s = series_count:1:-1] data using (place(s)):(speed(s)):"least":"most" \
            with yerrorbars pointtype -1 linecolor rgb colour(s) notitle, \
        for [s = series_count:1:-1] data using (place(s)):(speed(s)) with linespoints \
            linestyle s notitle
    unset label
}
# A key is only as wide as its plot, so it gets an empty one across the figure.
set lmargin at screen 0.01
unset border; unset tics; unset grid; unset xlabel; unset ylabel
set key samplen 2 width -1
plot for [s = 1:series_count] NaN with linespoints linestyle s title series[s]
unset multiplot
