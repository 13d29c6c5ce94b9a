# Writes r_figures.json from the packages pls and rrcov. Run it from the repository's root:
#   Rscript tests/engine/latent/r_figures.R
suppressMessages({ library(pls); library(rrcov) })
meat <- read.csv("samples/tecator.csv", check.names = FALSE)
all <- data.frame(fat = meat$fat, y = I(as.matrix(meat[3:5])), x = I(as.matrix(meat[-(1:5)])))
train <- all[1:172, ]
test <- all[173:215, ]
some <- seq(1, 100, by = 11)

f <- list()
for (name in c("pls", "pcr")) {
  fitter <- if (name == "pls") plsr else pcr
  m <- fitter(fat ~ x, ncomp = 20, data = train, validation = "LOO", jackknife = TRUE)
  set.seed(1)
  jack <- jack.test(m, ncomp = 10, use.mean = FALSE)
  line <- lm(train$fat ~ scores(m)[, 1:10])
  figures <- list(
    rmsec = RMSEP(m, "train")$val, rmsecv = RMSEP(m, "CV")$val,
    rmsep = RMSEP(m, "test", newdata = test)$val,
    r2y = R2(m, "train")$val, q2 = R2(m, "CV")$val, r2x = cumsum(explvar(m)) / 100,
    one_sigma = selectNcomp(m, "onesigma"),
    # Every answer over 20 seeds: for PLS, P at 12 factors is 0.0107, against a limit of 0.01.
    randomisation = sort(unique(replicate(20, selectNcomp(m, "randomization")))),
    coefficients = coef(m, 10)[some], loadings = loadings(m)[some, 10],
    scores = scores(m)[1:10, 10], jackknife_sd = jack$sd[some], jackknife_p = jack$pvalues[some],
    leverage = hatvalues(line)[1:10], standardised = rstandard(line)[1:10],
    leverage_press = sum((residuals(line) / (1 - hatvalues(line)))^2)
  )
  f[paste(name, names(figures), sep = "_")] <- figures
}
m <- plsr(y ~ x, ncomp = 15, data = train, validation = "LOO")
f$pls2_rmsecv <- RMSEP(m, "CV")$val

# Not 3 components: there rrcov moves by up to 18 degrees when the rows are reordered.
set.seed(1)
robust <- PcaHubert(unclass(all$x), k = 4, mcd = FALSE)
f$robpca_loadings <- robust@loadings
f$robpca_variances <- robust@eigenvalues
f$robpca_score_distance <- robust@sd
f$robpca_orthogonal_distance <- robust@od
f$robpca_cutoffs <- c(robust@cutoff.sd, robust@cutoff.od)

digits <- ifelse(startsWith(names(f), "robpca"), 5, 11)
lines <- mapply(
  function(key, v, d) sprintf('"%s": [%s]', key, paste(sprintf("%.*g", d, as.numeric(v)), collapse = ", ")),
  names(f), f, as.integer(digits)
)
versions <- sprintf('"made_with": "pls %s, rrcov %s"', packageVersion("pls"), packageVersion("rrcov"))
writeLines(c("{", paste(c(versions, lines), collapse = ",\n"), "}"), "tests/engine/latent/r_figures.json")
