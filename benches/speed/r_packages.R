# Times one piece of work for r_packages.py. Prints the best time in seconds, then the result.
# Arguments: the name of the work, a file of rows, a file of points, and the two bandwidths.

arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[2])
points <- read.csv(arguments[3])
h_x <- as.numeric(arguments[4])
h_y <- as.numeric(arguments[5])
options(np.messages = FALSE)

works <- list(
  np_pairs = function() {
    given <- np::npcdensbw(y ~ x, data = rows, bws = c(h_y, h_x), bandwidth.compute = FALSE)
    fitted(np::npcdens(given, data = rows, newdata = points))
  },
  np_search = function() {
    found <- np::npcdensbw(y ~ x, data = rows, bwmethod = "cv.ml", nmulti = 1)
    c(found$xbw, found$ybw)
  },
  hdrcde_grid = function() {
    hdrcde::cde(
      rows$x, rows$y, deg = 0, a = h_x, b = h_y,
      x.margin = points$x, y.margin = points$y, rescale = FALSE
    )$z
  }
)

seconds <- numeric(0)
while (length(seconds) < 2 || sum(seconds) < 1) {
  seconds <- c(seconds, system.time(result <- works[[arguments[1]]]())[["elapsed"]])
}
cat(sprintf("%.17g", c(min(seconds), result)), sep = "\n")
